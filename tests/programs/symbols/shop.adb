with Ada.Strings.Unbounded;

procedure Shop is
   --  A string on the heap has 8 bytes of bounds before it.
   type Text is access String;
   Kept : Text;
   Long : Ada.Strings.Unbounded.Unbounded_String;

   package Store is
      procedure Fill;
      procedure Fill (Length : Positive);
      function "+" (Length : Positive) return Text;
   end Store;

   package body Store is
      procedure Fill is
      begin
         Kept := null;
      end Fill;

      procedure Fill (Length : Positive) is
      begin
         Kept := new String (1 .. Length - 8);
      end Fill;

      function "+" (Length : Positive) return Text is
      begin
         return new String (1 .. Length - 8);
      end "+";
   end Store;
begin
   Store.Fill;
   Store.Fill (6000);
   Kept := Store."+" (7000);
   Long := Ada.Strings.Unbounded.To_Unbounded_String (9000);
end Shop;
